package roles

import (
	"chorus/gpu"
	"chorus/messages"
)

// DeviceMessage describes a device to other nodes.
func DeviceMessage(info gpu.Info) *messages.Device {
	return &messages.Device{
		Name: info.Name, Arithmetic: info.Arithmetic, Memory: int64(info.Memory), Bfloat16: info.BFloat16,
		MaxHeadSize: int64(info.MaxHeadSize), LogitRows: int32(info.LogitRows), MicroBatchTokens: int32(info.MicroBatchTokens),
	}
}

// DeviceInfo undoes DeviceMessage.
func DeviceInfo(d *messages.Device) gpu.Info {
	return gpu.Info{
		Name: d.Name, Arithmetic: d.Arithmetic, Memory: int(d.Memory), BFloat16: d.Bfloat16,
		MaxHeadSize: int(d.MaxHeadSize), LogitRows: int(d.LogitRows), MicroBatchTokens: int(d.MicroBatchTokens),
	}
}
