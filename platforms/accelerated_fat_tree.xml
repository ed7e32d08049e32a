<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- 686 nodes in 14 pods of 7 edge switches, and 8 accelerators, each in a pod of its own.
     The setting num_accelerators uses only the first so many; docs/accelerators.md has the rest.
     Node numbers start at 1000, so that the order of the names is that of the network. -->
<platform version="4.1">
  <zone id="site" routing="Full">
    <cluster id="machine" prefix="node" suffix="" radical="1000-1685"
             speed="1Tf" bw="100Gbps" lat="1us"
             topology="FAT_TREE" topo_parameters="3;7,7,14;1,7,7;1,2,2"/>
    <zone id="bay0" routing="Full">
      <host id="accelerator0" speed="0f"><prop id="accelerator" value="true"/></host>
    </zone>
    <zone id="bay1" routing="Full">
      <host id="accelerator1" speed="0f"><prop id="accelerator" value="true"/></host>
    </zone>
    <zone id="bay2" routing="Full">
      <host id="accelerator2" speed="0f"><prop id="accelerator" value="true"/></host>
    </zone>
    <zone id="bay3" routing="Full">
      <host id="accelerator3" speed="0f"><prop id="accelerator" value="true"/></host>
    </zone>
    <zone id="bay4" routing="Full">
      <host id="accelerator4" speed="0f"><prop id="accelerator" value="true"/></host>
    </zone>
    <zone id="bay5" routing="Full">
      <host id="accelerator5" speed="0f"><prop id="accelerator" value="true"/></host>
    </zone>
    <zone id="bay6" routing="Full">
      <host id="accelerator6" speed="0f"><prop id="accelerator" value="true"/></host>
    </zone>
    <zone id="bay7" routing="Full">
      <host id="accelerator7" speed="0f"><prop id="accelerator" value="true"/></host>
    </zone>
    <link id="cable0" bandwidth="100Gbps" latency="1us" sharing_policy="SPLITDUPLEX"/>
    <link id="cable1" bandwidth="100Gbps" latency="1us" sharing_policy="SPLITDUPLEX"/>
    <link id="cable2" bandwidth="100Gbps" latency="1us" sharing_policy="SPLITDUPLEX"/>
    <link id="cable3" bandwidth="100Gbps" latency="1us" sharing_policy="SPLITDUPLEX"/>
    <link id="cable4" bandwidth="100Gbps" latency="1us" sharing_policy="SPLITDUPLEX"/>
    <link id="cable5" bandwidth="100Gbps" latency="1us" sharing_policy="SPLITDUPLEX"/>
    <link id="cable6" bandwidth="100Gbps" latency="1us" sharing_policy="SPLITDUPLEX"/>
    <link id="cable7" bandwidth="100Gbps" latency="1us" sharing_policy="SPLITDUPLEX"/>
    <zoneRoute src="machine" dst="bay0" gw_src="node1048" gw_dst="accelerator0">
      <link_ctn id="cable0" direction="UP"/>
    </zoneRoute>
    <zoneRoute src="machine" dst="bay1" gw_src="node1391" gw_dst="accelerator1">
      <link_ctn id="cable1" direction="UP"/>
    </zoneRoute>
    <zoneRoute src="machine" dst="bay2" gw_src="node1195" gw_dst="accelerator2">
      <link_ctn id="cable2" direction="UP"/>
    </zoneRoute>
    <zoneRoute src="machine" dst="bay3" gw_src="node1538" gw_dst="accelerator3">
      <link_ctn id="cable3" direction="UP"/>
    </zoneRoute>
    <zoneRoute src="machine" dst="bay4" gw_src="node1097" gw_dst="accelerator4">
      <link_ctn id="cable4" direction="UP"/>
    </zoneRoute>
    <zoneRoute src="machine" dst="bay5" gw_src="node1440" gw_dst="accelerator5">
      <link_ctn id="cable5" direction="UP"/>
    </zoneRoute>
    <zoneRoute src="machine" dst="bay6" gw_src="node1293" gw_dst="accelerator6">
      <link_ctn id="cable6" direction="UP"/>
    </zoneRoute>
    <zoneRoute src="machine" dst="bay7" gw_src="node1636" gw_dst="accelerator7">
      <link_ctn id="cable7" direction="UP"/>
    </zoneRoute>
  </zone>
</platform>
