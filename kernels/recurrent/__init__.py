"""What the recurrent operators share: the loop over time, and a cell for each number format."""
