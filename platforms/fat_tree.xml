<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- 64 nodes under 8 leaf switches. Each leaf has 2 uplinks for its 8 nodes. -->
<platform version="4.1">
  <zone id="site" routing="Full">
    <cluster id="machine" prefix="node" suffix="" radical="0-63"
             speed="1Tf" bw="100Gbps" lat="1us"
             topology="FAT_TREE" topo_parameters="2;8,8;1,2;1,1"/>
  </zone>
</platform>
