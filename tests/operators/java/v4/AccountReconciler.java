package com.example;

import io.fabric8.kubernetes.api.model.*;
import io.fabric8.kubernetes.client.CustomResource;
import io.fabric8.kubernetes.client.informers.cache.BasicItemStore;
import io.fabric8.kubernetes.client.informers.cache.Cache;
import io.fabric8.kubernetes.model.annotation.Group;
import io.fabric8.kubernetes.model.annotation.Version;
import io.javaoperatorsdk.operator.api.config.informer.InformerConfiguration;
import io.javaoperatorsdk.operator.api.reconciler.*;
import io.javaoperatorsdk.operator.api.reconciler.Context;
import io.javaoperatorsdk.operator.processing.event.source.EventSource;
import io.javaoperatorsdk.operator.processing.event.source.informer.InformerEventSource;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/**
 * Creates a ConfigMap and adds a condition if it is missing. The ConfigMap's event starts a second reconcile at once,
 * and patchStatus leaves the cache as it was, so that one adds the condition again.
 */
@ControllerConfiguration(itemStore = AccountReconciler.LaggingStore.class)
public class AccountReconciler
    implements Reconciler<AccountReconciler.Account>, EventSourceInitializer<AccountReconciler.Account> {
  public static class Status {
    public List<Condition> conditions = new ArrayList<>();
  }

  @Group("java.example.com")
  @Version("v1")
  public static class Account extends CustomResource<Map<String, Object>, Status> implements Namespaced {}

  /** On loopback a watch is as quick as a response. This lags as one does in a cluster. */
  public static class LaggingStore extends BasicItemStore<Account> {
    public LaggingStore() {
      super(Cache::metaNamespaceKeyFunc);
    }

    @Override
    public Account put(String key, Account account) {
      Main.pause(get(key) == null ? 0 : 1000);
      return super.put(key, account);
    }
  }

  @Override
  public Map<String, EventSource> prepareEventSources(EventSourceContext<Account> context) {
    var configMaps = InformerConfiguration.from(ConfigMap.class, context).build();
    return EventSourceInitializer.nameEventSources(new InformerEventSource<>(configMaps, context));
  }

  @Override
  public UpdateControl<Account> reconcile(Account account, Context<Account> context) {
    Main.count();
    if (context.getSecondaryResource(ConfigMap.class).isEmpty()) {
      var settings = new ConfigMapBuilder().withNewMetadata().withName(account.getMetadata().getName())
          .withNamespace(account.getMetadata().getNamespace()).endMetadata().build();
      settings.addOwnerReference(account);
      context.getClient().resource(settings).create();
      while (context.getSecondaryResource(ConfigMap.class).isEmpty()) {
        Main.pause(50);
      }
      Main.pause(200);
    }
    var conditions = account.getStatus().conditions;
    if (conditions.stream().anyMatch(condition -> condition.getType().equals("Ready"))) {
      return UpdateControl.noUpdate();
    }
    conditions.add(new ConditionBuilder().withType("Ready").withStatus("True").withReason("Provisioned")
        .withLastTransitionTime(Instant.now().truncatedTo(ChronoUnit.SECONDS).toString()).build());
    return Main.FIXED ? UpdateControl.updateStatus(account) : UpdateControl.patchStatus(account);
  }
}
