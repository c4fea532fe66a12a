"""From tracks to places: pose, terrain, the fire map, fronts and suppression targets."""
