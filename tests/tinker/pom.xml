<!-- Tinker's published artifacts, which upstream.py copies into the cache. The builder and the
     parts that run on a device come from different releases, so each has its own profile. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>org.patchd</groupId>
  <artifactId>tinker-tests</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <profiles>
    <profile>
      <id>builder</id>
      <dependencies>
        <dependency>
          <groupId>com.tencent.tinker</groupId>
          <artifactId>tinker-patch-lib</artifactId>
          <version>1.9.14.16</version>
        </dependency>
      </dependencies>
    </profile>
    <profile>
      <id>device</id>
      <dependencies>
        <dependency>
          <groupId>com.tencent.tinker</groupId>
          <artifactId>tinker-android-loader</artifactId>
          <version>1.9.14</version>
          <type>aar</type>
        </dependency>
        <dependency>
          <groupId>com.tencent.tinker</groupId>
          <artifactId>tinker-android-lib</artifactId>
          <version>1.9.14</version>
          <type>aar</type>
          <exclusions>
            <!-- Asked for as a jar, which does not exist. -->
            <exclusion>
              <groupId>com.tencent.tinker</groupId>
              <artifactId>tinker-android-loader</artifactId>
            </exclusion>
          </exclusions>
        </dependency>
        <!-- That of 1.9.14 cannot write a string of over 64 KiB, which D8's debug builds have. -->
        <dependency>
          <groupId>com.tencent.tinker</groupId>
          <artifactId>aosp-dexutils</artifactId>
          <version>1.9.14.16</version>
        </dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
