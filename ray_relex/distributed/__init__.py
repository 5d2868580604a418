"""Where work runs: in this process, or on Ray Data, Ray Train and Ray Tune."""
