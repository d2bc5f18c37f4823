"""What every family of estimators shares."""
