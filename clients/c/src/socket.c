#include "socket.h"

#include "files.h"
#include "protocol.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>

/* Makes a socket and binds or connects it, however long the path is. */
static int open_socket(int type, long bind_or_connect, const char *path)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	int folder = -1;
	if (snprintf(address.sun_path, sizeof address.sun_path, "%s", path) >= (int)sizeof address.sun_path) {
		char parent[PATH_MAX];
		const char *name = strrchr(path, '/');
		snprintf(parent, sizeof parent, "%.*s", (int)(name - path), path);
		if ((folder = etw_open(parent, O_PATH | O_DIRECTORY)) < 0)
			return folder;
		snprintf(address.sun_path, sizeof address.sun_path, "/proc/thread-self/fd/%d%s", folder, name);
	}
	int fd = (int)SYSCALL(socket, AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK);
	int fault = fd < 0 ? fd : (int)etw_syscall(bind_or_connect, fd, (long)&address, sizeof address, 0, 0, 0);
	etw_close(folder);
	if (fault)
		etw_close(fd);
	return fault ? fault : fd;
}

int etw_listen(const char *path)
{
	int fd = open_socket(SOCK_SEQPACKET, SYS_bind, path);
	int fault = fd < 0 ? fd : (int)SYSCALL(listen, fd, 1 << 16);
	if (fault)
		etw_close(fd);
	return fault ? fault : fd;
}

int etw_connect(const char *path) { return open_socket(SOCK_SEQPACKET, SYS_connect, path); }

int etw_accept(int listener) { return (int)SYSCALL(accept4, listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK); }

bool etw_abandoned(const char *path)
{
	int fd = open_socket(SOCK_DGRAM, SYS_connect, path); /* a live one refuses the type in another way */
	etw_close(fd);
	return fd == -ECONNREFUSED || fd == -ENOENT;
}

uid_t etw_peer(int socket)
{
	struct ucred peer = {.uid = (uid_t)-1};
	SYSCALL(getsockopt, socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
	return peer.uid;
}

int etw_send(int socket, struct etw_span message, const struct etw_passed *passed)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof passed->fds)] = {0};
	struct iovec data = {(void *)(uintptr_t)message.data, message.size};
	struct msghdr packet = {.msg_iov = &data, .msg_iovlen = 1};
	if (passed && passed->count > 0) {
		size_t size = passed->count * sizeof(int);
		struct cmsghdr rights = {.cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
		memcpy(control, &rights, sizeof rights);
		memcpy(control + CMSG_LEN(0), passed->fds, size);
		packet.msg_control = control;
		packet.msg_controllen = CMSG_SPACE(size);
	}
	long sent = SYSCALL(sendmsg, socket, &packet, MSG_NOSIGNAL);
	return sent < 0 ? (int)sent : 0;
}

int etw_receive(int socket, struct etw_buffer *message)
{
	long size = SYSCALL(recvfrom, socket, NULL, 0, MSG_PEEK | MSG_TRUNC);
	if (size <= 0)
		return size == -EAGAIN ? -EAGAIN : -EPIPE;
	*message = (struct etw_buffer){.capacity = (size_t)LEAST(size, MAX_MESSAGE)};
	if (!(message->data = calloc(1, message->capacity)))
		return -ENOMEM;
	size = SYSCALL(recvfrom, socket, message->data, message->capacity);
	message->size = (size_t)MOST(size, 0);
	return size > 0 ? 0 : -EPIPE;
}

/* A socket is writable while three quarters are free. */
bool etw_has_room(int socket)
{
	struct pollfd wanted = {.fd = socket, .events = POLLOUT};
	return SYSCALL(ppoll, &wanted, 1, &(struct timespec){0}) > 0;
}
