package com.example;

import com.sun.net.httpserver.HttpServer;
import io.fabric8.kubernetes.client.KubernetesClientBuilder;
import io.fabric8.kubernetes.client.jdkhttp.JdkHttpClientFactory;
import io.javaoperatorsdk.operator.Operator;
import io.javaoperatorsdk.operator.api.reconciler.Reconciler;
import io.micrometer.core.instrument.binder.system.UptimeMetrics;
import io.micrometer.prometheusmetrics.PrometheusConfig;
import io.micrometer.prometheusmetrics.PrometheusMeterRegistry;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;

/** Runs the reconciler for the kind in -Dkind, with its fault unless -Dfixed=true. */
public class Main {
  static final boolean FIXED = Boolean.getBoolean("fixed");

  public static void main(String[] arguments) throws Exception {
    var registry = new PrometheusMeterRegistry(PrometheusConfig.DEFAULT);
    new UptimeMetrics().bindTo(registry);
    var client = new KubernetesClientBuilder().withHttpClientFactory(new JdkHttpClientFactory()).build();
    var operator = new Operator(o -> o.withKubernetesClient(client).withMetrics(Meters.of(registry)));
    var type = Class.forName("com.example." + System.getProperty("kind") + "Reconciler");
    var reconciler = (Reconciler<?>) type.getConstructor().newInstance();
    operator.register(reconciler, o -> o.settingNamespace(System.getProperty("namespace")));
    serve(registry);
    operator.start();
  }

  /** The operator's own count: the file in -Dtally grows by one byte with each reconcile. */
  static void count() {
    try (var tally = new FileOutputStream(System.getProperty("tally"), true)) {
      tally.write('.');
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  static void pause(long milliseconds) {
    try {
      Thread.sleep(milliseconds);
    } catch (InterruptedException interrupted) {
      Thread.currentThread().interrupt();
    }
  }

  private static void serve(PrometheusMeterRegistry registry) throws IOException {
    var server = HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.getInteger("port")), 0);
    server.createContext("/metrics", exchange -> {
      var body = registry.scrape().getBytes();
      exchange.getResponseHeaders().add("Content-Type", "text/plain; version=0.0.4");
      exchange.sendResponseHeaders(200, body.length);
      exchange.getResponseBody().write(body);
      exchange.close();
    });
    server.start();
  }
}
