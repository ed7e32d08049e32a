<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- 16 nodes with 4 GPUs each, and a parallel file system. -->
<platform version="4.1">
  <zone id="site" routing="Full">
    <cluster id="machine" prefix="node" suffix="" radical="0-15" router_id="switch"
             speed="1Tf" bw="100Gbps" lat="5us">
      <prop id="num_gpus" value="4"/>
      <prop id="flops_per_gpu" value="15Tf"/>
      <prop id="gpu_to_gpu_bw" value="50GBps"/>
    </cluster>
    <zone id="storage" routing="Full">
      <host id="PFS" speed="0f">
        <prop id="pfs_host" value="true"/>
      </host>
    </zone>
    <link id="PFS_read" bandwidth="40GBps" latency="200us"/>
    <link id="PFS_write" bandwidth="25GBps" latency="200us"/>
    <zoneRoute src="storage" dst="machine" gw_src="PFS" gw_dst="switch" symmetrical="NO">
      <link_ctn id="PFS_read"/>
    </zoneRoute>
    <zoneRoute src="machine" dst="storage" gw_src="switch" gw_dst="PFS" symmetrical="NO">
      <link_ctn id="PFS_write"/>
    </zoneRoute>
  </zone>
</platform>
