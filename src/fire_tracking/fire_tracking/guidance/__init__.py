"""What guidance may ask of the aircraft and its gimbal."""
