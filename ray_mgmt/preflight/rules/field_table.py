"""The fields of KubeRay's kinds, and of the outer levels of a pod template. A test holds this to the real CRDs.

A field is written `name:type!@since-until`. The type is text unless it says otherwise: another entry here, `[X]` for a
list, `a|b` for a choice, `texts` for a mapping to text, `map` for one that is not looked into. `!` is for required.
"""

import re
from dataclasses import dataclass

from ray_mgmt.core.kuberay_version import Version, version_in

_POLICY = "DeleteCluster|DeleteWorkers|DeleteSelf|DeleteNone"
_RULES = "ingressRules:[map] egressRules:[map]"
_TABLE = {
    "RayCluster": """headGroupSpec:Head workerGroupSpecs:[Worker] rayVersion suspend:bool enableInTreeAutoscaling:bool
        autoscalerOptions:Autoscaler headServiceAnnotations:texts managedBy@1.3 authOptions:Auth@1.5.1
        gcsFaultToleranceOptions:FaultTolerance@1.3 upgradeStrategy:ClusterUpgrade@1.6 tlsOptions:Tls@1.7
        networkPolicy:Network@1.7 historyServerOptions:History@1.7""",
    "Head": """template:Template rayStartParams:texts serviceType headService:map enableIngress:bool labels:texts@1.5
        resources:texts@1.5 ingressOptions:Ingress@1.7""",
    "Worker": """groupName! template:Template rayStartParams:texts replicas:int minReplicas:int maxReplicas:int
        numOfHosts:int scaleStrategy:Scale suspend:bool@1.3 idleTimeoutSeconds:int@1.3 labels:texts@1.5
        resources:texts@1.5 priority:int@1.7""",
    "Scale": "workersToDelete:[text]",
    "Autoscaler": """image imagePullPolicy resources:Resources env:[Variable] envFrom:[Variables] volumeMounts:[Mount]
        securityContext:map idleTimeoutSeconds:int upscalingMode:Default|Aggressive|Conservative version:v1|v2@1.4
        command:[text]@1.7 args:[text]@1.7""",
    "Auth": "mode:disabled|token secretName@1.6 enableK8sTokenAuth:bool@1.6",
    "FaultTolerance": """redisAddress redisUsername:Credential redisPassword:Credential externalStorageNamespace
        backend:redis|rocksdb@1.7 storage:Storage@1.7""",
    "Credential": "value valueFrom:map",
    "Storage": "claimName size:any storageClassName accessModes:[text] subPath deletionPolicy:DeleteWithCluster|Retain",
    "ClusterUpgrade": "type:Recreate|None",
    "Tls": "enabled:bool",
    "Ingress": "host path pathType:Exact|Prefix|ImplementationSpecific tls:[map]",
    "Network": "mode:DenyAll|DenyAllIngress|DenyAllEgress head:Traffic worker:Traffic workerGroups:[GroupTraffic]",
    "Traffic": _RULES,
    "GroupTraffic": f"groupName! {_RULES}",
    "History": "collectorOptions:Collector",
    "Collector": "image imagePullPolicy env:[Variable] resources:Resources",
    "RayJob": """entrypoint runtimeEnvYAML rayClusterSpec:RayCluster clusterSelector:texts jobId metadata:texts
        submissionMode submitterPodTemplate:Template submitterConfig:Submitter entrypointNumCpus:number
        entrypointNumGpus:number entrypointResources suspend:bool shutdownAfterJobFinishes:bool backoffLimit:int
        ttlSecondsAfterFinished:int activeDeadlineSeconds:int managedBy@1.3 deletionPolicy@1.3-1.5
        deletionStrategy:Deletion@1.5 preRunningDeadlineSeconds:int@1.6""",
    "Submitter": "backoffLimit:int",
    "Deletion": "onSuccess:Outcome onFailure:Outcome deletionRules:[DeletionRule]",
    "Outcome": f"policy:{_POLICY}",
    "DeletionRule": f"policy:{_POLICY}! condition:Condition!",
    "Condition": "jobStatus:SUCCEEDED|FAILED ttlSeconds:int jobDeploymentStatus@1.6",
    "RayService": """rayClusterConfig:RayCluster serveConfigV2 serveService:map serviceUnhealthySecondThreshold:int
        deploymentUnhealthySecondThreshold:int excludeHeadPodFromServeSvc:bool@1.3 upgradeStrategy:ServiceUpgrade@1.3
        rayClusterDeletionDelaySeconds:int@1.5 managedBy@1.6 suspend:bool@1.7""",
    "ServiceUpgrade": "type clusterUpgradeOptions:Steps@1.5",
    "Steps": "gatewayClassName! intervalSeconds:int! stepSizePercent:int! maxSurgePercent:int",
    "RayCronJob": "schedule! jobTemplate:RayJob! suspend:bool timeZone@1.7",
    "Template": "metadata:TemplateMetadata spec:Pod",
    "TemplateMetadata": "name namespace labels:texts annotations:texts finalizers:[text]",
    "Pod": """containers:[Container] initContainers:[Container] ephemeralContainers:[map] volumes:[Volume] affinity:map
        nodeSelector:texts nodeName tolerations:[map] topologySpreadConstraints:[map] schedulerName priority:int
        priorityClassName preemptionPolicy runtimeClassName schedulingGates:[map] readinessGates:[map] restartPolicy
        serviceAccount serviceAccountName automountServiceAccountToken:bool imagePullSecrets:[map] securityContext:map
        activeDeadlineSeconds:int terminationGracePeriodSeconds:int dnsConfig:map dnsPolicy enableServiceLinks:bool
        hostAliases:[map] hostIPC:bool hostNetwork:bool hostPID:bool hostUsers:bool hostname subdomain os:map
        setHostnameAsFQDN:bool shareProcessNamespace:bool overhead:map resourceClaims:[map] resources:map@1.3
        hostnameOverride@1.5 workloadRef:map@1.6-1.7 schedulingGroup:map@1.7""",
    "Container": """name! image imagePullPolicy command:[text] args:[text] workingDir env:[Variable] envFrom:[Variables]
        ports:[Port] resources:Resources volumeMounts:[Mount] volumeDevices:[map] lifecycle:map livenessProbe:map
        readinessProbe:map startupProbe:map securityContext:map resizePolicy:[map] restartPolicy stdin:bool
        stdinOnce:bool tty:bool terminationMessagePath terminationMessagePolicy restartPolicyRules:[map]@1.5""",
    "Variable": "name! value valueFrom:map",
    "Variables": "prefix configMapRef:map secretRef:map",
    "Port": "containerPort:int! name protocol hostIP hostPort:int",
    "Resources": "limits:map requests:map claims:[map]",
    "Mount": "name! mountPath! subPath subPathExpr readOnly:bool recursiveReadOnly mountPropagation",
    "Volume": """name! configMap:map secret:map emptyDir:map persistentVolumeClaim:map projected:map hostPath:map
        downwardAPI:map ephemeral:map csi:map nfs:map image:map@1.3 awsElasticBlockStore:map azureDisk:map azureFile:map
        cephfs:map cinder:map fc:map flexVolume:map flocker:map gcePersistentDisk:map gitRepo:map glusterfs:map
        iscsi:map photonPersistentDisk:map portworxVolume:map quobyte:map rbd:map scaleIO:map storageos:map
        vsphereVolume:map""",
}
_METADATA = "name namespace labels:texts annotations:texts"
_ROOTS = {
    f"{kind}Object": f"apiVersion kind metadata:Metadata spec:{kind}"
    for kind in ("RayCluster", "RayJob", "RayService", "RayCronJob")
}


@dataclass(frozen=True)
class Field:
    type: str
    required: bool = False
    since: Version = ()
    until: Version = ()

    def known_to(self, version: Version) -> bool:
        return self.since <= version and not (self.until and self.until <= version)


def _parsed(line: str) -> dict[str, Field]:
    words = re.findall(r"(\w+)(?::([^\s!@]+))?(!?)(?:@([\d.]+)-?([\d.]*))?", line)
    return {
        name: Field(kind or "text", bool(required), version_in(since), version_in(until))
        for name, kind, required, since, until in words
    }


TYPES = {name: _parsed(line) for name, line in (_TABLE | _ROOTS | {"Metadata": _METADATA}).items()}
