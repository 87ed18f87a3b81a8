"""What the commands share: flags, logs and progress bars."""
