package main

import (
	"context"
	"fmt"
	"math/rand"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// restamp sets Ready's transition time on every pass. Within one second that write changes nothing and the loop
// dies, so it lasts only when a pass over all objects is slower than that, as it is after a restart.
func restamp(ctx context.Context, c client.Client, object *unstructured.Unstructured) (ctrl.Result, error) {
	if *fixed && hasStatus(object) {
		return ctrl.Result{}, nil
	}
	return ctrl.Result{}, markReady(ctx, c, object)
}

// requeue polls many times a second, and never has anything to write.
func requeue(ctx context.Context, c client.Client, object *unstructured.Unstructured) (ctrl.Result, error) {
	if !hasStatus(object) {
		return ctrl.Result{}, markReady(ctx, c, object)
	}
	if *fixed {
		return ctrl.Result{RequeueAfter: 30 * time.Second}, nil
	}
	return ctrl.Result{RequeueAfter: 50 * time.Millisecond}, nil
}

// hang keeps the only worker waiting for an answer that never comes.
func hang(ctx context.Context, c client.Client, object *unstructured.Unstructured) (ctrl.Result, error) {
	if !*fixed {
		<-ctx.Done()
	}
	if hasStatus(object) {
		return ctrl.Result{}, nil
	}
	return ctrl.Result{}, markReady(ctx, c, object)
}

// fail returns one error for ever, with a detail that varies and a credential in it.
func fail(ctx context.Context, c client.Client, object *unstructured.Unstructured) (ctrl.Result, error) {
	if *fixed {
		return hang(ctx, c, object)
	}
	return ctrl.Result{}, fmt.Errorf("cannot reach postgres://app:hunter2@db.example.com (request %d)", rand.Int31())
}

func hasStatus(object *unstructured.Unstructured) bool {
	return object.Object["status"] != nil
}

func markReady(ctx context.Context, c client.Client, object *unstructured.Unstructured) error {
	before := object.DeepCopy()
	object.Object["status"] = map[string]any{
		"observedGeneration": object.GetGeneration(),
		"conditions": []any{map[string]any{
			"type":               "Ready",
			"status":             "True",
			"reason":             "Declared",
			"lastTransitionTime": time.Now().UTC().Format(time.RFC3339),
		}},
	}
	return c.Status().Patch(ctx, object, client.MergeFrom(before))
}
