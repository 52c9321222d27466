package com.example;

import io.fabric8.kubernetes.api.model.Namespaced;
import io.fabric8.kubernetes.api.model.Secret;
import io.fabric8.kubernetes.client.CustomResource;
import io.fabric8.kubernetes.model.annotation.Group;
import io.fabric8.kubernetes.model.annotation.Version;
import io.javaoperatorsdk.operator.api.reconciler.Context;
import java.util.Map;

@Group("java.example.com")
@Version("v1")
public class TokenIssuer extends CustomResource<Map<String, Object>, Map<String, Object>> implements Namespaced {
  Secret secret(String suffix, Context<TokenIssuer> context) {
    return context.getClient().secrets().inNamespace(getMetadata().getNamespace())
        .withName(getMetadata().getName() + "-" + suffix).get();
  }
}
