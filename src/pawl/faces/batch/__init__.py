"""Many tasks at once. What a task is and how it runs is here, for this machine and for a fleet alike."""
