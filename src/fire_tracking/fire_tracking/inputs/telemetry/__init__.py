"""Flight logs: subtitles, CSV exports, autopilots' logs and geotagged photographs."""
