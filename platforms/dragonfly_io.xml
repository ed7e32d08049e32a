<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- 64 nodes: 4 groups of 2 chassis, each with 4 routers of 2 nodes.
     Each of four I/O nodes is the gateway to one server, and every node stripes over all four.
     The I/O nodes carry 50 GB/s together, so the file system's own links are the limit. -->
<platform version="4.1">
  <zone id="site" routing="Full">
    <cluster id="machine" prefix="node" suffix="" radical="0-63"
             speed="1Tf" bw="100Gbps" lat="1us"
             topology="DRAGONFLY" topo_parameters="4,2;2,2;4,1;2"/>
    <zone id="storage0" routing="Full">
      <host id="PFS0" speed="0f"><prop id="pfs_host" value="true"/></host>
    </zone>
    <zone id="storage1" routing="Full">
      <host id="PFS1" speed="0f"><prop id="pfs_host" value="true"/></host>
    </zone>
    <zone id="storage2" routing="Full">
      <host id="PFS2" speed="0f"><prop id="pfs_host" value="true"/></host>
    </zone>
    <zone id="storage3" routing="Full">
      <host id="PFS3" speed="0f"><prop id="pfs_host" value="true"/></host>
    </zone>
    <link id="PFS_read" bandwidth="40GBps" latency="50us"/>
    <link id="PFS_write" bandwidth="25GBps" latency="50us"/>
    <zoneRoute src="storage0" dst="machine" gw_src="PFS0" gw_dst="node15" symmetrical="NO">
      <link_ctn id="PFS_read"/>
    </zoneRoute>
    <zoneRoute src="machine" dst="storage0" gw_src="node15" gw_dst="PFS0" symmetrical="NO">
      <link_ctn id="PFS_write"/>
    </zoneRoute>
    <zoneRoute src="storage1" dst="machine" gw_src="PFS1" gw_dst="node31" symmetrical="NO">
      <link_ctn id="PFS_read"/>
    </zoneRoute>
    <zoneRoute src="machine" dst="storage1" gw_src="node31" gw_dst="PFS1" symmetrical="NO">
      <link_ctn id="PFS_write"/>
    </zoneRoute>
    <zoneRoute src="storage2" dst="machine" gw_src="PFS2" gw_dst="node47" symmetrical="NO">
      <link_ctn id="PFS_read"/>
    </zoneRoute>
    <zoneRoute src="machine" dst="storage2" gw_src="node47" gw_dst="PFS2" symmetrical="NO">
      <link_ctn id="PFS_write"/>
    </zoneRoute>
    <zoneRoute src="storage3" dst="machine" gw_src="PFS3" gw_dst="node63" symmetrical="NO">
      <link_ctn id="PFS_read"/>
    </zoneRoute>
    <zoneRoute src="machine" dst="storage3" gw_src="node63" gw_dst="PFS3" symmetrical="NO">
      <link_ctn id="PFS_write"/>
    </zoneRoute>
  </zone>
</platform>
