// Package disk holds the tests in which the disk fails under the real dshnode program: it loses
// power, fills up, or changes a byte. Each mounts an ext4 image of its own, so they need root on Linux.
package disk
