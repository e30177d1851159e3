package kube

import (
	"context"
	"net/http"
)

// Get decodes the object or the list at an API path.
func (c *Client) Get(ctx context.Context, path string, into any) error { return c.get(ctx, path, into) }

// Exists reports whether there is an object at an API path.
func (c *Client) Exists(ctx context.Context, path string) (bool, error) {
	_, err := c.do(ctx, http.MethodGet, path, plainJSON, nil)
	return err == nil, ignoreMissing(err)
}

// Apply creates or updates an object by server-side apply, which leaves the fields that only others have set.
func (c *Client) Apply(ctx context.Context, path string, object any) error {
	_, err := c.do(ctx, http.MethodPatch, path+"?fieldManager=kubetier&force=true&fieldValidation=Strict", applyPatch, object)
	return err
}

// Delete asks for an object to be deleted, if it exists. Its finalizers may keep it for a while.
func (c *Client) Delete(ctx context.Context, path string) error {
	_, err := c.do(ctx, http.MethodDelete, path, plainJSON, nil)
	return ignoreMissing(err)
}
