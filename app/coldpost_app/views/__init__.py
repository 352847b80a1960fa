"""The parts of the page. Each reads the session, and turns clicks into its actions."""
