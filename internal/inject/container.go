package inject

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/internal/manifest"
)

const (
	containerName      = "kafka-sidecar"
	portName           = "sidecar-health"
	settingsAnnotation = "kafka-sidecar/settings"
	imageUser          = 65532

	configVariable = "SIDECAR_CONFIG"
	healthVariable = "SIDECAR_HEALTH_LISTEN"

	settingsVolume  = "sidecar-settings"
	secretVolume    = "sidecar-secret-"
	configMapVolume = "sidecar-configmap-"

	settingsDir   = "/etc/sidecar/settings"
	settingsFile  = "sidecar.yaml"
	secretsDir    = "/etc/sidecar/secrets"
	configMapsDir = "/etc/sidecar/configmaps"
)

func (v values) container() object {
	get := func(route string) object { return object{"path": route, "port": portName} }
	c := v.commonContainer()
	c["name"] = containerName
	c["args"] = v.args()
	c["ports"] = []any{object{"name": portName, "containerPort": v.HealthPort}}
	c["startupProbe"] = object{"httpGet": get("/startupz"), "periodSeconds": 1, "failureThreshold": 120}
	c["livenessProbe"] = object{"httpGet": get("/livez"), "periodSeconds": 10, "timeoutSeconds": 5, "failureThreshold": 6}
	c["lifecycle"] = object{"preStop": object{"exec": object{"command": []string{"/usr/local/bin/sidecar", "drain"}}}}
	if v.Native {
		c["restartPolicy"] = "Always"
	}
	if v.ReadinessProbe.Enabled {
		c["readinessProbe"] = object{"httpGet": get("/readyz"), "periodSeconds": 5, "timeoutSeconds": 5}
	}
	return c
}

func (v values) args() []string {
	args := []string{"run"}
	if v.StaticMembership {
		args = append(args, "--kafka-property=group.instance.id=$(POD_NAMESPACE).$(POD_NAME)")
	}
	if v.RackFromLabel != "" {
		args = append(args, "--kafka-property=client.rack=$(POD_RACK)")
	}
	return args
}

// commonContainer is what the sidecar shares with the offsets check.
func (v values) commonContainer() object {
	return object{
		"image":                    v.image,
		"imagePullPolicy":          v.tree.Get("image", "pullPolicy"),
		"resources":                cmp.Or(v.tree.Get("resources"), manifest.From(object{})),
		"securityContext":          cmp.Or(v.tree.Get("securityContext"), manifest.From(object{})),
		"terminationMessagePolicy": "FallbackToLogsOnError",
		"env":                      v.env(),
		"volumeMounts":             v.mounts(),
	}
}

func (v values) env() []*manifest.Node {
	fromField := func(name, field string) object {
		return object{"name": name, "valueFrom": object{"fieldRef": object{"fieldPath": field}}}
	}
	env := []any{
		object{"name": configVariable, "value": settingsDir + "/" + settingsFile},
		object{"name": healthVariable, "value": fmt.Sprintf(":%d", v.HealthPort)},
		fromField("POD_NAME", "metadata.name"),
		fromField("POD_NAMESPACE", "metadata.namespace"),
	}
	if v.RackFromLabel != "" {
		env = append(env, fromField("POD_RACK", "metadata.labels['"+v.RackFromLabel+"']"))
	}
	return append(manifest.From(env).Items(), v.tree.Items("env")...)
}

func (v values) mounts() []*manifest.Node {
	var mounts []any
	for _, own := range v.ownVolumes() {
		mounts = append(mounts, object{"name": own.volume["name"], "mountPath": own.mountPath, "readOnly": true})
	}
	return append(manifest.From(mounts).Items(), v.tree.Items("volumeMounts")...)
}

// An ownVolume is one that the sidecar brings to the pod.
type ownVolume struct {
	volume    object
	mountPath string
}

func (v values) ownVolumes() []ownVolume {
	item := object{"path": settingsFile, "fieldRef": object{"fieldPath": "metadata.annotations['" + settingsAnnotation + "']"}}
	volumes := []ownVolume{{object{"name": settingsVolume, "downwardAPI": object{"items": []any{item}}}, settingsDir}}
	for i, name := range v.Secrets {
		volume := object{"name": fmt.Sprint(secretVolume, i), "secret": object{"secretName": name}}
		volumes = append(volumes, ownVolume{volume, secretsDir + "/" + name})
	}
	for i, name := range v.ConfigMaps {
		volume := object{"name": fmt.Sprint(configMapVolume, i), "configMap": object{"name": name}}
		volumes = append(volumes, ownVolume{volume, configMapsDir + "/" + name})
	}
	return volumes
}

func isOwnMount(mount *manifest.Node) bool {
	unnumbered, dir := strings.TrimRight(mount.Text("name"), "0123456789"), mount.Text("mountPath")
	return unnumbered == settingsVolume && dir == settingsDir ||
		unnumbered == secretVolume && path.Dir(dir) == secretsDir ||
		unnumbered == configMapVolume && path.Dir(dir) == configMapsDir
}
