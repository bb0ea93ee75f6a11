"""Plans, jobs and what every operation's stages share. It names no operation and no runner."""
