<!-- Every run writes its log in each layout, into the folder in -Dlogs. -Dlevel is the level of the SDK's own lines. -->
<configuration>
  <appender name="console" class="ch.qos.logback.core.ConsoleAppender">
    <!-- Quarkus's default layout -->
    <encoder><pattern>%d{"yyyy-MM-dd HH:mm:ss,SSS"} %-5p [%c{40}] \(%t\) %m%replace(%ex{3}){'(?s)^(?=.)', ': '}%nopex%n</pattern></encoder>
  </appender>
  <appender name="spring" class="ch.qos.logback.core.FileAppender">
    <file>${logs}/spring.log</file>
    <encoder><pattern>%d{"yyyy-MM-dd'T'HH:mm:ss.SSSXXX"} %5p 1 --- [operator] [%15.15t] %-40.40logger{39} : %m%n%ex{3}</pattern></encoder>
  </appender>
  <appender name="logback" class="ch.qos.logback.core.FileAppender">
    <file>${logs}/logback.log</file>
    <encoder><pattern>%d{HH:mm:ss.SSS} [%thread] %-5level %logger{36} -%kvp- %msg%n%ex{3}</pattern></encoder>
  </appender>
  <appender name="json" class="ch.qos.logback.core.FileAppender">
    <file>${logs}/json.log</file>
    <encoder class="ch.qos.logback.classic.encoder.JsonEncoder">
      <withFormattedMessage>true</withFormattedMessage>
      <withMessage>false</withMessage>
      <withArguments>false</withArguments>
      <withContext>false</withContext>
    </encoder>
  </appender>
  <logger name="io.javaoperatorsdk.operator.processing" level="${level:-DEBUG}"/>
  <root level="INFO">
    <appender-ref ref="console"/>
    <appender-ref ref="spring"/>
    <appender-ref ref="logback"/>
    <appender-ref ref="json"/>
  </root>
</configuration>
