from ray_relex.cli.app import main

main()
