"""The aircraft: what its autopilot reports, and what guidance may ask of it."""
