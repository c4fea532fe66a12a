# Every setting, at its default. Remove the # from those that you change.
# For `ros2 launch ... config:=FILE`, `firetrack run --config FILE` and `--params-file`.
# Made by `firetrack settings`.
/**:
  ros__parameters:
    use_sim_time: false

    ## A video file, image folder, V4L2 device, stream URL or `gst:` pipeline. Empty listens to a
    ## camera driver's topic.
    # camera.source: ""

    ## The image topic of a driver or in a bag. Empty is camera/image_raw, or a bag's only one.
    # camera.topic: ""

    ## The frame rate of an image folder. (0.001 to 1000)
    # camera.fps: 30.0

    ## A V4L2 camera's size, such as 1920x1080. Empty keeps its present one.
    # camera.size: ""

    ## A V4L2 camera's format; auto prefers a raw one. Over USB 2, 1080p needs mjpeg. (auto, mjpeg,
    ## h264, yuyv422, uyvy422, nv12, yuv420p, rgb24, bgr24, gray)
    # camera.format: "auto"

    ## The frame of the images that the camera node sends.
    # camera.frame_id: "camera_optical"

    ## Play a file again when it ends.
    # camera.loop: false

    ## Send a file's next frame once the last one's tracks are out, so none is dropped.
    # camera.lock_step: false

    ## A camera or stream that is silent this long is opened again. (0.1 to 600)
    # camera.timeout_s: 3.0

    ## Which shipped model to use. (yolox, fsnet)
    # detector.architecture: "yolox"

    ## An ONNX model file, in place of a shipped one.
    # detector.model: ""

    ## What runs the model. auto takes the first of the others that is present. (auto, tensorrt,
    ## cuda, openvino, onnxruntime)
    # detector.backend: "auto"

    ## On a CPU, use the 8-bit form of the shipped YOLOX.
    # detector.int8: true

    ## CPU threads for the model; 0 takes every core. (0 to 256)
    # detector.threads: 0

    ## Boxes that score less are dropped. (0.001 to 1)
    # detector.min_score: 0.1

    ## Of two boxes that overlap more, the weaker is dropped. (0 to 1)
    # detector.nms_iou: 0.45

    ## More boxes in a frame raise the saturation flag. (1 to 2000)
    # detector.max_boxes: 300

    ## From 1080p up, search at full resolution around flame-like specks.
    # detector.closer_search: true

    ## Full-resolution tiles also searched in each frame, sweeping the whole picture. (0 to 64)
    # detector.tiles_per_frame: 0

    ## For a model file that names no classes: their names in order, such as `smoke,fire`.
    # detector.classes: ""

    ## Sets the defaults below. fire: ours. paper: AO-OCSORT with none of our additions. generic:
    ## ours without the fire-specific parts. ocsort: plain OC-SORT. (fire, paper, generic, ocsort)
    # tracker.preset: "fire"

    ## Take the camera's motion out of the tracks'.
    # tracker.camera_motion: true

    ## Temporal correlation: a learnt match of a box to a track's motion.
    # tracker.tc: true

    ## Physical feature modelling: a flame's colour, contour and flow.
    # tracker.pfm: true

    ## Hierarchical association: simple scenes first, duplicates dropped.
    # tracker.has: true

    ## Virtual trajectories: a marked box while the detector misses.
    # tracker.vtg: true

    ## PFM: widen the paper's range of flame colours.
    # tracker.wide_colours: true

    ## PFM: draw small boxes in to the flame's contour, if their model says they are loose.
    # tracker.fit_boxes: true

    ## Use TC and PFM for boxes below high_score too.
    # tracker.cues_for_weak: false

    ## TC's weights: `fire`, `generic` or an ONNX file.
    # tracker.tc_model: "fire"

    ## Show a track only once a classifier has checked it at full resolution.
    # tracker.second_look: true

    ## That classifier's ONNX file, in place of the shipped one.
    # tracker.second_look_model: ""

    ## Boxes from this score are matched first. (0 to 1)
    # tracker.high_score: 0.5

    ## Boxes from this score can continue a track. (0 to 1)
    # tracker.low_score: 0.1

    ## Boxes from this score can start a track; 0.7 of it with the second look. (0 to 1)
    # tracker.start_score: 0.55

    ## No track starts with more than this share of it on a matched or better box. (0 to 1)
    # tracker.start_overlap: 0.25

    ## Frames in a row before a track is reported. (1 to 100)
    # tracker.confirm_hits: 3

    ## Its mean score must also pass start_score by this, over the root of its frames. (0 to 5)
    # tracker.confirm_margin: 0.15

    ## A track whose recent mean score is less is not shown. (0 to 1)
    # tracker.keep_score: 0.25

    ## Nor is one with more than this share of it under better tracks; 1 shows all. (0 to 1)
    # tracker.shown_overlap: 0.35

    ## Ask for as many frames again after every miss.
    # tracker.reconfirm: false

    ## How long an unseen track can be recovered. (0 to 600)
    # tracker.lifetime_s: 3.0

    ## From this overlap, boxes of any score are matched before all others. (0.01 to 1)
    # tracker.same_place_iou: 0.4

    ## The least overlap of a match. (0.01 to 1)
    # tracker.min_iou: 0.25

    ## The same for a box below high_score. (0.01 to 1)
    # tracker.low_iou: 0.35

    ## Boxes grow by this share a side before overlap is taken. (0 to 3)
    # tracker.box_margin: 0.1

    ## A box left over may still take a track this many box sizes away. (0 to 20)
    # tracker.reach_sizes: 1.7

    ## Weigh overlap by how well the heights agree.
    # tracker.height_modulated: false

    ## The weight of keeping the direction of motion. (0 to 5)
    # tracker.direction_weight: 0.0

    ## The weight of keeping the detector's score. (0 to 5)
    # tracker.score_weight: 0.5

    ## The weight of TC in a match. (0 to 5)
    # tracker.tc_weight: 0.5

    ## The weight of PFM in a match; the paper's beta. (0 to 5)
    # tracker.pfm_weight: 0.2

    ## How much less a track that was missed counts. (0 to 5)
    # tracker.missed_penalty: 0.1

    ## HAS: a lone track that overlaps a box this much is simple. (0 to 1)
    # tracker.simple_iou: 0.5

    ## HAS: a box this much on a matched one is dropped. (0 to 1)
    # tracker.duplicate_iou: 0.6

    ## VTG: health falls to zero over this time unseen. (0.01 to 60)
    # tracker.virtual_s: 1.0

    ## VTG: virtual boxes are reported from this health. (0 to 1)
    # tracker.min_health: 0.6

    ## Kalman: wander of a centre, in box variances/s. (0 to 1e+06)
    # tracker.position_noise: 20.0

    ## Kalman: of its velocity, in variances/s³. (0 to 1e+08)
    # tracker.acceleration_noise: 30.0

    ## Kalman: of a box's size, in variances/s. (0.001 to 1e+06)
    # tracker.size_noise: 10.0

    ## An unseen track coasts for about this long. (0.01 to 1000)
    # tracker.momentum_s: 0.5

    ## Report the filtered box, not the detector's.
    # tracker.smooth_boxes: true

    ## px4 reads fmu/out; odometry reads `odom`, and pose reads `pose`, each with `gps/fix`; camera
    ## reads `camera/pose`. auto takes the first of them that speaks. (auto, px4, odometry, pose,
    ## camera, none)
    # pose.source: "auto"

    ## The namespace of PX4's topics, if not the node's own.
    # pose.px4_namespace: ""

    ## Add _vN to versioned PX4 topics. Turn off under Zenoh.
    # pose.px4_suffixes: true

    ## How long after exposure an image is stamped. (-5 to 5)
    # pose.camera_delay_s: 0.0

    ## How far into a flight log the video starts. Unset is where it says recording starts. (-1e+06
    ## to 1e+06)
    # pose.log_offset_s: null

    ## What a log's plain `altitude` is measured from. It is not used until this is set. (unknown,
    ## takeoff, sea)
    # pose.log_altitude: "unknown"

    ## The take-off point's height above sea level, for logs that have no height above it. (-500 to
    ## 9000)
    # pose.takeoff_amsl_m: null

    ## Sea level's height above the ellipsoid, for `gps/fix`, RTK photographs and elevation models
    ## above the ellipsoid. Unset, z = 0 of `gps/fix` is taken to be on the ground. (-120 to 120)
    # pose.geoid_m: null

    ## In a bag with several: the odometry or pose topic.
    # pose.topic: ""

    ## The newest pose may be this much older than a frame. (0 to 5)
    # pose.max_age_s: 0.2

    ## The camera is on a gimbal that PX4 reports.
    # pose.gimbal: false

    ## The camera's pitch on the aircraft or, for a log without angles, to the horizon. -90 looks
    ## straight down. No position is given until it or a gimbal is set. (-135 to 45)
    # pose.pitch_deg: null

    ## A fixed camera's turn to the right of the nose. (-180 to 180)
    # pose.yaw_deg: 0.0

    ## A fixed camera's roll, right side down. (-180 to 180)
    # pose.roll_deg: 0.0

    ## For a log without angles: the camera's compass heading. (-360 to 360)
    # pose.heading_deg: null

    ## The horizontal field of view, unzoomed, when there is no calibration. (0.5 to 160)
    # pose.hfov_deg: null

    ## A ROS camera calibration file, YAML or INI.
    # pose.calibration: ""

    ## A GeoTIFF elevation model, in metres above sea level.
    # ground.dem: ""

    ## The elevation model's height error. (0.01 to 100)
    # ground.dem_sigma_m: 3.0

    ## Without one: how far ground is from take-off level. (0.1 to 1000)
    # ground.level_sigma_m: 30.0

    ## Farther ground gives a bearing and no position. (10 to 20000)
    # ground.max_range_m: 3000.0

    ## The position error on each axis that does not average out. (0 to 100)
    # ground.gnss_sigma_m: 1.5

    ## The attitude error that does average out. (0.01 to 20)
    # ground.attitude_sigma_deg: 1.0

    ## The heading error that does not. (0.01 to 45)
    # ground.heading_sigma_deg: 1.0

    ## The pitch error that does not. (0.01 to 20)
    # ground.tilt_sigma_deg: 0.3

    ## A flame is a fire once seen for this long in all. (0 to 600)
    # ground.confirm_s: 1.5

    ## Only sightings that score this much count for that. (0 to 1)
    # ground.confirm_score: 0.5

    ## The time for smoke. (0 to 600)
    # ground.smoke_confirm_s: 5.0

    ## Flames with less ground between them are one fire. (0 to 500)
    # ground.link_m: 8.0

    ## How far ahead an outline is predicted. (0 to 600)
    # ground.forecast_s: 30.0

    ## Where the nodes keep the fire map. Empty keeps nothing. The default follows `XDG_STATE_HOME`,
    ## and is not used while a file is played.
    # ground.journal: "~/.local/state/firetrack"

    ## No target has a larger 95% error radius. (0.1 to 1000)
    # targets.max_error_m: 15.0

    ## A target lapses this long after its last sighting. (0.1 to 3600)
    # targets.expiry_s: 10.0

    ## A moving head is led by this much of its travel. (0 to 600)
    # targets.lead_s: 5.0

    ## A GeoJSON, KML or KMZ file of zones that no target may touch.
    # targets.exclusions: ""

    ## The radius of an orbit, from the fire's edge or head. (10 to 2000)
    # guidance.standoff_m: 80.0

    ## The nearest to come to any known fire, over the ground. (5 to 2000)
    # guidance.clearance_m: 40.0

    ## Horizontal speed. (0.1 to 20)
    # guidance.max_speed_m_s: 5.0

    ## Vertical speed, up or down. (0.1 to 5)
    # guidance.max_climb_m_s: 1.5

    ## Horizontal, and vertical. (0.1 to 5)
    # guidance.max_acceleration_m_s2: 1.5

    ## The rate of turning to face the fire. (1 to 120)
    # guidance.max_turn_deg_s: 30.0

    ## The least height above the canopy. (5 to 1000)
    # guidance.min_height_m: 30.0

    ## The height of the tallest trees. (0 to 120)
    # guidance.canopy_m: 40.0

    ## Above the ground, unless the pilot or the floor is higher. (10 to 3000)
    # guidance.max_height_m: 120.0

    ## From where the pilot handed over. (10 to 10000)
    # guidance.max_distance_m: 500.0

    ## An orbit ends when a crewed aircraft will come this near. (100 to 20000)
    # guidance.traffic_m: 1000.0

    ## A map or pose this old is stale, and the aircraft holds. (0.1 to 10)
    # guidance.stale_s: 1.0

    ## After holding this long, the heartbeat stops. (0.1 to 60)
    # guidance.give_up_s: 4.0

    ## A new folder in which a node writes what `firetrack run` would.
    # output.results: ""

    ## With results: also a marked-up video.
    # output.video: false

    ## A node records a bag that can replay the flight.
    # output.record: false

    ## Where those bags go.
    # output.record_folder: "~/.local/state/firetrack/bags"

    ## Recording stops when that folder holds this much. Nothing is deleted. (0.001 to 1e+06)
    # output.record_limit_gb: 20.0

    ## Chooses the land, the fire and the flight. (0 to 2.14748e+09)
    # simulator.seed: 0

    ## The length of the flight. (0.1 to 3600)
    # simulator.seconds: 20.0

    ## Off, the fire is out: only the scar and the decoys are left.
    # simulator.burning: true

    ## How long the front has spread when the flight begins. (0 to 120)
    # simulator.fire_age_s: 20.0

    ## The front: nine flames apart, or an unbroken ring, ring with fingers, or line. (blobs, ring,
    ## fingers, line)
    # simulator.shape: "blobs"

    ## Frames a second, before any are lost. (1 to 120)
    # simulator.fps: 30.0

    ## The images' width; they are 16 by 9. (160 to 3840)
    # simulator.width: 640

    ## How the aircraft flies. (any, orbit, pass)
    # simulator.path: "any"

    ## From 0, calm, to 1. Unset, the seed chooses. (0 to 1)
    # simulator.roughness: null
