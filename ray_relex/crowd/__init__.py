"""Self-crowdsourcing (Abad et al. 2017): silver examples, the campaign store, the web app and the votes."""
