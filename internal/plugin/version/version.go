// Package version holds the one version number of the package, its plugin and its SDKs.
package version

// Version is the release that this source builds.
const Version = "0.1.0"

// DownloadURL is where Pulumi fetches the plugin from. A release build sets it with -ldflags -X;
// when it is empty, the plugin must already be installed.
var DownloadURL string
