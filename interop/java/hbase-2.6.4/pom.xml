<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>hrpc.interop</groupId>
  <artifactId>hbase-2.6.4</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.apache.hbase</groupId><artifactId>hbase-server</artifactId><version>2.6.4-hadoop3</version>
    </dependency>
  </dependencies>
</project>
