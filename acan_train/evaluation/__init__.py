"""What follows training: BatchNorm statistics, predictions and scores."""
