package com.example;

import io.javaoperatorsdk.operator.api.monitoring.Metrics;
import io.javaoperatorsdk.operator.monitoring.micrometer.MicrometerMetricsV2;
import io.micrometer.core.instrument.MeterRegistry;

class Meters {
  static Metrics of(MeterRegistry registry) {
    return MicrometerMetricsV2.newBuilder(registry).build();
  }
}
