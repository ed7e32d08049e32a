<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- 64 nodes: 4 groups of 2 chassis, each with 4 routers of 2 nodes. -->
<platform version="4.1">
  <zone id="site" routing="Full">
    <cluster id="machine" prefix="node" suffix="" radical="0-63"
             speed="1Tf" bw="100Gbps" lat="1us"
             topology="DRAGONFLY" topo_parameters="4,2;2,2;4,1;2"/>
  </zone>
</platform>
