<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <zone id="site" routing="Full">
    <cluster id="room" prefix="n" suffix="" radical="0-1" speed="1Gf" bw="1GBps" lat="0s">
    </cluster>
    <zone id="storage" routing="Full">
      <host id="pfs" speed="0f"><prop id="pfs_host" value="true"/></host>
    </zone>
    <link id="read" bandwidth="1GBps" latency="0s"/>
    <link id="write" bandwidth="1GBps" latency="0s"/>
    <zoneRoute src="storage" dst="room" gw_src="pfs" gw_dst="nroom_router" symmetrical="NO">
      <link_ctn id="read"/></zoneRoute>
    <zoneRoute src="room" dst="storage" gw_src="nroom_router" gw_dst="pfs" symmetrical="NO">
      <link_ctn id="write"/></zoneRoute>
  </zone>
</platform>
