"""Flight logs: DJI subtitles, CSV exports, PX4 ULogs and geotagged photographs."""
