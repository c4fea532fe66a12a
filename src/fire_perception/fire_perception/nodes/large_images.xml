<?xml version="1.0" encoding="UTF-8"?>
<!-- For the process that publishes images. Fast DDS's shared memory holds 512 KiB by default, so
     most of a large image is lost and sent again. This adds no network transport: discovery
     reaches as far as it did. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_images</transport_id>
      <type>SHM</type>
      <segment_size>33554432</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_images</transport_id>
      </userTransports>
    </rtps>
  </participant>
</profiles>
