<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- 64 nodes under 8 leaf switches. Each leaf has 4 uplinks for its 8 nodes.
     Each of four I/O nodes is the gateway to one server, and every node stripes over all four.
     The I/O nodes carry 50 GB/s together, so the file system's own links are the limit. -->
<platform version="4.1">
  <zone id="site" routing="Full">
    <cluster id="machine" prefix="node" suffix="" radical="0-63"
             speed="1Tf" bw="100Gbps" lat="1us"
             topology="FAT_TREE" topo_parameters="2;8,8;1,4;1,1"/>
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
    <zoneRoute src="storage0" dst="machine" gw_src="PFS0" gw_dst="node12" symmetrical="NO">
      <link_ctn id="PFS_read"/>
    </zoneRoute>
    <zoneRoute src="machine" dst="storage0" gw_src="node12" gw_dst="PFS0" symmetrical="NO">
      <link_ctn id="PFS_write"/>
    </zoneRoute>
    <zoneRoute src="storage1" dst="machine" gw_src="PFS1" gw_dst="node29" symmetrical="NO">
      <link_ctn id="PFS_read"/>
    </zoneRoute>
    <zoneRoute src="machine" dst="storage1" gw_src="node29" gw_dst="PFS1" symmetrical="NO">
      <link_ctn id="PFS_write"/>
    </zoneRoute>
    <zoneRoute src="storage2" dst="machine" gw_src="PFS2" gw_dst="node46" symmetrical="NO">
      <link_ctn id="PFS_read"/>
    </zoneRoute>
    <zoneRoute src="machine" dst="storage2" gw_src="node46" gw_dst="PFS2" symmetrical="NO">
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
