"""Reports on stored sessions. They read the journal, and never own a session."""
