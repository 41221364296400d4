/* Stubs of what the example in docs/board.md takes from ST's HAL and CMSIS. */
#include <stdint.h>

#define __DCACHE_PRESENT 1

typedef struct sai SAI_HandleTypeDef;
typedef enum { HAL_OK, HAL_ERROR } HAL_StatusTypeDef;

HAL_StatusTypeDef HAL_SAI_Receive_DMA(SAI_HandleTypeDef *sai, uint8_t *data, uint16_t samples);
void SCB_InvalidateDCache_by_Addr(void *address, int32_t bytes);
void Error_Handler(void);
void __WFE(void);
