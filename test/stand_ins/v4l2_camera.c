/* Stands in for a V4L2 driver, under the real FFmpeg. Preload it, and open /dev/video-stand-in.
 *
 * It gives bright grey YUYV, at 320x240 or 640x480. The first byte of the file $CAMERA_STATE says
 * how it behaves: r runs, d damages every other frame, u is unplugged, and s stalls until the
 * camera is opened again. */
#define _GNU_SOURCE
#include <errno.h>
#include <linux/fcntl.h>
#include <linux/videodev2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

enum { BUFFERS = 4, BUFFER_BYTES = 640 * 480 * 2 };
static int camera = -1, blocking, stalled, width = 320, frames, queued[BUFFERS];

static int fail(int error) {
    errno = error;
    return -1;
}

static char state(void) {
    char letter = 'r';
    int file = syscall(SYS_openat, AT_FDCWD, getenv("CAMERA_STATE"), O_RDONLY);
    read(file, &letter, 1);
    close(file);
    return letter;
}

int open64(const char *path, int flags, int mode) {
    if (strcmp(path, "/dev/video-stand-in")) return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
    if (state() == 'u') return fail(ENOENT);
    static char pixels[BUFFERS * BUFFER_BYTES];
    for (size_t i = 0; i < sizeof pixels; i++) pixels[i] = i % 2 ? 128 : 200;
    camera = memfd_create("camera", 0);
    write(camera, pixels, sizeof pixels);
    blocking = !(flags & O_NONBLOCK);
    stalled = 0;
    return camera;
}

int open(const char *path, int flags, int mode) __attribute__((alias("open64")));

static int dequeue(struct v4l2_buffer *buffer) {
    char now = state();
    stalled |= now == 's';
    while (stalled && blocking) pause();
    if (now == 'u') return fail(ENODEV);
    usleep(20000);
    if (stalled) return fail(EAGAIN);
    while (!queued[buffer->index]) buffer->index++;
    queued[buffer->index] = 0;
    buffer->bytesused = width * width * 3 / 2;
    buffer->flags = now == 'd' && frames++ % 2 ? V4L2_BUF_FLAG_ERROR : 0;
    return gettimeofday(&buffer->timestamp, NULL);
}

int ioctl(int file, unsigned long request, void *argument) {
    if (file != camera || _IOC_TYPE(request) != 'V') return syscall(SYS_ioctl, file, request, argument);
    struct v4l2_pix_format *format = &((struct v4l2_format *)argument)->fmt.pix;
    struct v4l2_buffer *buffer = argument;
    switch ((unsigned)request) {
    case VIDIOC_QUERYCAP:
        ((struct v4l2_capability *)argument)->capabilities =
            V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING;
        return 0;
    case VIDIOC_S_FMT:
        width = format->width > 320 ? 640 : 320; /* Falls through. */
    case VIDIOC_G_FMT:
        *format = (struct v4l2_pix_format){width, width * 3 / 4, V4L2_PIX_FMT_YUYV};
        return 0;
    case VIDIOC_G_PARM:
        ((struct v4l2_streamparm *)argument)->parm.capture.timeperframe = (struct v4l2_fract){1, 50};
        return 0;
    case VIDIOC_REQBUFS:
        ((struct v4l2_requestbuffers *)argument)->count = BUFFERS;
        return 0;
    case VIDIOC_QUERYBUF:
        buffer->length = BUFFER_BYTES;
        buffer->m.offset = buffer->index * BUFFER_BYTES;
        return 0;
    case VIDIOC_QBUF:
        queued[buffer->index] = 1;
        return 0;
    case VIDIOC_DQBUF:
        return dequeue(buffer);
    case VIDIOC_G_STD:
        return fail(ENOTTY);
    default:
        return 0;
    }
}
