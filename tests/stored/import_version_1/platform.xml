<platform version="4.1">
  <zone id="site" routing="Full">
    <cluster id="crossbar" prefix="node" suffix="" radical="0-7"
             speed="1Tf" bw="100Gbps" lat="10us" router_id="switch">
      <prop id="num_gpus" value="4"/>
      <prop id="flops_per_gpu" value="15Tf"/>
      <prop id="gpu_to_gpu_bw" value="50GBps"/>
    </cluster>
    <zone id="storage" routing="Full">
      <host id="PFS" speed="0f"><prop id="pfs_host" value="true"/></host>
    </zone>
    <link id="PFS_read" bandwidth="80GBps" latency="500us"/>
    <link id="PFS_write" bandwidth="50GBps" latency="500us"/>
    <zoneRoute src="storage" dst="crossbar" gw_src="PFS" gw_dst="switch" symmetrical="NO">
      <link_ctn id="PFS_read"/>
    </zoneRoute>
    <zoneRoute src="crossbar" dst="storage" gw_src="switch" gw_dst="PFS" symmetrical="NO">
      <link_ctn id="PFS_write"/>
    </zoneRoute>
  </zone>
</platform>
