<?xml version="1.0"?>
<package format="3">
  <name>fire_perception</name>
  <version>0.1.0</version>
  <description>FireTrack's camera and detector. Libraries that rosdep lacks come from pip: see docs/install.md.</description>
  <maintainer email="maintainers@users.noreply.firetrack.example">FireTrack maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>fire_msgs</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-opencv</exec_depend>
  <exec_depend>python3-scipy</exec_depend>
  <exec_depend>python3-yaml</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
