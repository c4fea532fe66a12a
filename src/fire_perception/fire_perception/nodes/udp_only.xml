<?xml version="1.0" encoding="UTF-8"?>
<!-- For a process whose peers run as another user. Fast DDS finds them, chooses shared memory, may
     not open it, and silently delivers nothing. Without shared memory, both sides use UDP. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>udp_only</transport_id>
      <type>UDPv4</type>
      <!-- 26 MiB, for raw images. Linux grants up to net.core.rmem_max. -->
      <receiveBufferSize>27262976</receiveBufferSize>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="udp_only" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>udp_only</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
