<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- 32 nodes with a disk each, and a slow file system. Set wide_striping to true to make the
     disks of a job act as one store. -->
<platform version="4.1">
  <zone id="site" routing="Full">
    <cluster id="machine" prefix="node" suffix="" radical="0-31" router_id="switch"
             speed="1Tf" bw="100Gbps" lat="5us">
      <prop id="node_local_bb" value="true"/>
      <prop id="bb_read_bw" value="6GBps"/>
      <prop id="bb_write_bw" value="3GBps"/>
      <prop id="wide_striping" value="false"/>
      <prop id="flops_per_byte" value="10f"/>
    </cluster>
    <zone id="storage" routing="Full">
      <host id="PFS" speed="0f">
        <prop id="pfs_host" value="true"/>
      </host>
    </zone>
    <link id="PFS_read" bandwidth="10GBps" latency="200us"/>
    <link id="PFS_write" bandwidth="5GBps" latency="200us"/>
    <zoneRoute src="storage" dst="machine" gw_src="PFS" gw_dst="switch" symmetrical="NO">
      <link_ctn id="PFS_read"/>
    </zoneRoute>
    <zoneRoute src="machine" dst="storage" gw_src="switch" gw_dst="PFS" symmetrical="NO">
      <link_ctn id="PFS_write"/>
    </zoneRoute>
  </zone>
</platform>
