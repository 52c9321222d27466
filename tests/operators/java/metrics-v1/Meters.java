package com.example;

import io.javaoperatorsdk.operator.api.monitoring.Metrics;
import io.javaoperatorsdk.operator.monitoring.micrometer.MicrometerMetrics;
import io.micrometer.core.instrument.MeterRegistry;

class Meters {
  static Metrics of(MeterRegistry registry) {
    return MicrometerMetrics.newPerResourceCollectingMicrometerMetricsBuilder(registry).build();
  }
}
