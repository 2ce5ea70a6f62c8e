"""What every layer needs: checked arrays, results, the confidence level, files and threads."""
