"""What every layer needs: errors, messages, files, locks and the Hub."""
