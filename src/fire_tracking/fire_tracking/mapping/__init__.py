"""TrackRays in; fires, lines, spread, targets and coverage out."""
