"""MLflow runs, HTML reports and figures."""
