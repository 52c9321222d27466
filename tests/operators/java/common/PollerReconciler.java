package com.example;

import io.fabric8.kubernetes.api.model.Namespaced;
import io.fabric8.kubernetes.client.CustomResource;
import io.fabric8.kubernetes.model.annotation.Group;
import io.fabric8.kubernetes.model.annotation.Version;
import io.javaoperatorsdk.operator.api.reconciler.*;
import java.util.Map;

/** Reschedules itself many times a second, and never has anything to write. */
@ControllerConfiguration
public class PollerReconciler implements Reconciler<PollerReconciler.Poller> {
  @Group("java.example.com")
  @Version("v1")
  public static class Poller extends CustomResource<Map<String, Object>, Map<String, Object>> implements Namespaced {}

  @Override
  public UpdateControl<Poller> reconcile(Poller poller, Context<Poller> context) {
    Main.count();
    return UpdateControl.<Poller>noUpdate().rescheduleAfter(Main.FIXED ? 30_000 : 50);
  }
}
