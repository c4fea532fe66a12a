"""MOTChallenge folders and box files, which training, tracking and scoring all read."""
