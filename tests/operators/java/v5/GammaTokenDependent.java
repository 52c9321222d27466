package com.example;

import io.fabric8.kubernetes.api.model.Secret;
import io.fabric8.kubernetes.api.model.SecretBuilder;
import io.javaoperatorsdk.operator.api.reconciler.Context;
import io.javaoperatorsdk.operator.api.reconciler.dependent.ReconcileResult;

/** Makes a token from Beta's key. Without that key it writes nothing, so only the log shows that it ran. */
public class GammaTokenDependent extends SecretDependent {
  public GammaTokenDependent() {
    super("jwt");
  }

  @Override
  public ReconcileResult<Secret> reconcile(TokenIssuer issuer, Context<TokenIssuer> context) {
    var beta = issuer.secret("beta", context);
    if (beta == null || issuer.secret(suffix, context) != null) {
      return ReconcileResult.noOperation(null);
    }
    var token = new SecretBuilder().withNewMetadata().withName(issuer.getMetadata().getName() + "-" + suffix)
        .withNamespace(issuer.getMetadata().getNamespace()).endMetadata().withData(beta.getData()).build();
    token.addOwnerReference(issuer);
    return ReconcileResult.resourceCreated(context.getClient().resource(token).create());
  }
}
