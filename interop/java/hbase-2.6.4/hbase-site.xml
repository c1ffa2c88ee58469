<?xml version="1.0" encoding="UTF-8"?>
<configuration>
  <!-- Otherwise a client makes a folder for jars, outside the test's own. -->
  <property><name>hbase.use.dynamic.jars</name><value>false</value></property>
</configuration>
