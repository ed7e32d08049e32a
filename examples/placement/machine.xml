<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- 1,024 nodes under 32 leaf switches. Each leaf has 8 uplinks for its 32 nodes. -->
<platform version="4.1">
  <zone id="site" routing="Full">
    <cluster id="machine" prefix="node" suffix="" radical="0-1023"
             speed="1Tf" bw="100Gbps" lat="1us"
             topology="FAT_TREE" topo_parameters="2;32,32;1,8;1,1"/>
  </zone>
</platform>
