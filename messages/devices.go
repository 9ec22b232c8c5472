package messages

import (
	"encoding/json"

	"chorus/gpu"
)

// AddDevice describes one more of a node's devices to the others.
func (n *Node) AddDevice(info gpu.Info) {
	text, _ := json.Marshal(info) // it has no floats
	n.Devices, n.Arithmetic = append(n.Devices, text), info.Arithmetic
}

// DeviceInfos undoes AddDevice.
func (n *Node) DeviceInfos() []gpu.Info {
	infos := make([]gpu.Info, len(n.Devices))
	for i, text := range n.Devices {
		_ = json.Unmarshal(text, &infos[i]) // gossip admits only nodes of the same version
	}
	return infos
}
