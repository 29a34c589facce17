#!/bin/sh
exec sidecar inject --config sidecar.yaml
