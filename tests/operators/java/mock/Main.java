package com.example;

import io.fabric8.kubernetes.api.model.Namespaced;
import io.fabric8.kubernetes.api.model.ObjectMetaBuilder;
import io.fabric8.kubernetes.client.CustomResource;
import io.fabric8.kubernetes.client.server.mock.KubernetesServer;
import io.fabric8.kubernetes.model.annotation.Group;
import io.fabric8.kubernetes.model.annotation.Version;
import io.javaoperatorsdk.operator.Operator;
import io.javaoperatorsdk.operator.api.reconciler.*;
import java.net.InetAddress;
import java.util.List;
import java.util.Map;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A test on fabric8's in-process mock server, where patching a null status makes an event and a second reconcile. */
public class Main {
  private static final Logger log = LoggerFactory.getLogger(Main.class);

  @Group("java.example.com")
  @Version("v1")
  public static class CustomService extends CustomResource<Map<String, String>, Map<String, String>>
      implements Namespaced {}

  @ControllerConfiguration(generationAwareEventProcessing = false)
  public static class CustomServiceReconciler implements Reconciler<CustomService> {
    @Override
    public UpdateControl<CustomService> reconcile(CustomService service, Context<CustomService> context) {
      log.info("Reconciling: {}", service.getMetadata().getName());
      return Boolean.getBoolean("fixed") ? UpdateControl.noUpdate() : UpdateControl.patchStatus(service);
    }
  }

  public static void main(String[] arguments) throws Exception {
    System.setErr(System.out); // one log for the mock server and the SDK, as in a Spring Boot test
    var server = new KubernetesServer(false, true, InetAddress.getLoopbackAddress(), 0, List.of());
    server.before();
    var operator = new Operator(server.getClient(), o -> o.checkingCRDAndValidateLocalModel(false));
    operator.register(new CustomServiceReconciler());
    operator.start();
    var service = new CustomService();
    service.setMetadata(new ObjectMetaBuilder().withName("checkout").withNamespace("test").build());
    service.setSpec(Map.of("label", "checkout"));
    server.getClient().resources(CustomService.class).inNamespace("test").create(service);
    Thread.sleep(5000);
    System.exit(0);
  }
}
