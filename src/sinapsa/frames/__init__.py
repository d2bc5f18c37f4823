"""From columns of numbers, dates, text and gaps to inputs, for the estimators and the commands alike."""
